-- One row per transaction of `unscored`, which lie from $start to $end: its features, and the files
-- that delivered it as it now is.

with files as (
    select raw_rows.transaction_id, list(distinct raw_rows.delivery) as deliveries
    from raw_payments as raw_rows
    semi join cleaned_transactions as transactions
        on
            raw_rows.transaction_id = transactions.transaction_id
            and raw_rows.occurred_at = transactions.occurred_at
            and raw_rows.amount = transactions.amount
    where raw_rows.occurred_at between $start and $end
    group by raw_rows.transaction_id
)

select features.*, files.deliveries
from features
semi join unscored on features.transaction_id = unscored.transaction_id
inner join files on features.transaction_id = files.transaction_id
where features.occurred_at between $start and $end
order by features.occurred_at, features.transaction_id
