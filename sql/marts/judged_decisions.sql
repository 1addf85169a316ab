-- One row per decision on the given days, none before $start, whose label is known by now.

select transactions.amount, scores.score, scores.is_alert, labels_now.is_fraud
from cleaned_transactions as transactions
inner join scores on transactions.transaction_id = scores.transaction_id
inner join labels_now on transactions.transaction_id = labels_now.transaction_id
where
    transactions.local_time::date in (select unnest($days::date[]))
    and transactions.occurred_at >= $start
