-- One row per reported fraud: the days from the transaction to its first report.

select epoch(min(labels.known_at) - transactions.occurred_at) / 86400 as days
from labels
inner join cleaned_transactions as transactions
    on labels.transaction_id = transactions.transaction_id
where labels.is_fraud and labels.source = 'report'
group by transactions.transaction_id, transactions.occurred_at
