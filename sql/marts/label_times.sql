-- One row per transaction that is drawn, was ever a fraud, or is at an end of history.

select
    cleaned_transactions.occurred_at,
    final_labels.is_fraud,
    final_labels.known_at,
    final_labels.earlier_labels,
    coalesce(final_labels.is_covered, false)
    and cleaned_transactions.occurred_at between $first_at and $now_at as is_covered,
    $one_in = 1 or hash(cleaned_transactions.transaction_id) % $one_in = 0 as is_drawn
from cleaned_transactions
left join final_labels on cleaned_transactions.transaction_id = final_labels.transaction_id
where
    is_drawn
    or final_labels.is_fraud
    or final_labels.earlier_labels is not null
    or cleaned_transactions.occurred_at in ($first_at, $now_at)
order by cleaned_transactions.occurred_at, cleaned_transactions.transaction_id
