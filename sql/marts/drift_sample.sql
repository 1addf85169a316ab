-- One row per sampled transaction of a period, with its features.

-- The same rows are drawn every night, so a day's drift does not flicker.
with sampled as (
    select transaction_id, local_time::date as day
    from cleaned_transactions
    where occurred_at >= $start and occurred_at <= $end
    qualify row_number() over (partition by day order by hash(transaction_id)) <= 1500
)

select features.*, sampled.day
from features
inner join sampled on features.transaction_id = sampled.transaction_id
where features.occurred_at >= $start and features.occurred_at <= $end
