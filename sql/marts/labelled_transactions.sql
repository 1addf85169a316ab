-- One row per transaction, with its label as of now.

with labels_now as (
    select transaction_id, arg_max(is_fraud, known_at) as is_fraud
    from labels
    where known_at <= (select max(newest.occurred_at) from cleaned_transactions as newest)
    group by transaction_id
)

select transactions.*, labels_now.is_fraud
from cleaned_transactions as transactions
left join labels_now on transactions.transaction_id = labels_now.transaction_id
