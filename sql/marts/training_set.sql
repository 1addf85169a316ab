-- One row per transaction: its features, its final label, and what was believed before that.

select
    features.*,
    cleaned_transactions.card_id,
    cleaned_transactions.local_time::date as day,
    final_labels.is_fraud,
    final_labels.known_at,
    final_labels.earlier_labels,
    coalesce(final_labels.is_covered, false) as is_covered
from features
inner join cleaned_transactions on features.transaction_id = cleaned_transactions.transaction_id
left join final_labels on features.transaction_id = final_labels.transaction_id
