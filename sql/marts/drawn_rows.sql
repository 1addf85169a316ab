-- One row per transaction that the data page is drawn from, with its label as of now.

select transactions.*, labels_now.is_fraud, label_states.is_covered
from cleaned_transactions as transactions
inner join label_states on transactions.transaction_id = label_states.transaction_id
left join labels_now on transactions.transaction_id = labels_now.transaction_id
where hash(transactions.transaction_id) % $one_in = 0
order by transactions.occurred_at, transactions.transaction_id
