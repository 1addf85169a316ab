-- One row per transaction, with its label as of now.

select transactions.*, labels_now.is_fraud
from cleaned_transactions as transactions
left join labels_now on transactions.transaction_id = labels_now.transaction_id
