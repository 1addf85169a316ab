-- One row per transaction that the data page is drawn from, with what is known of its label.

select transactions.*, states.is_fraud, states.known_at, states.earlier_labels, states.is_covered
from cleaned_transactions as transactions
inner join label_states as states on transactions.transaction_id = states.transaction_id
where hash(transactions.transaction_id) % $one_in = 0
order by transactions.occurred_at, transactions.transaction_id
