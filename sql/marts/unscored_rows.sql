-- One row per transaction of a window that is not among the `decided`: its features, and the files
-- that delivered it as it now is.

with files as (
    select raw_rows.transaction_id, list(distinct raw_rows.delivery) as deliveries
    from raw_payments as raw_rows
    semi join cleaned_transactions as transactions
        on
            raw_rows.transaction_id = transactions.transaction_id
            and raw_rows.occurred_at = transactions.occurred_at
            and raw_rows.amount = transactions.amount
    where raw_rows.occurred_at >= $start
    group by raw_rows.transaction_id
)

select features.*, files.deliveries
from features
anti join decided on features.transaction_id = decided.transaction_id
inner join files on features.transaction_id = files.transaction_id
where features.occurred_at >= $start and features.occurred_at < $end
order by features.occurred_at, features.transaction_id
