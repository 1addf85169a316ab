-- One row per day: volume, alerts, and how the alerts turned out by the labels known now.

with clock as (
    select max(occurred_at) as now_at from cleaned_transactions
),

labels_now as (
    select transaction_id, arg_max(is_fraud, known_at) as is_fraud
    from labels
    where known_at <= (select clock.now_at from clock)
    group by transaction_id
),

days as (
    select
        transactions.local_time::date as day,
        count(*) as transactions,
        sum(transactions.amount) as total_amount,
        count(*) filter (labels_now.is_fraud) as frauds,
        count(*) filter (not labels_now.is_fraud) as genuine,
        count(*) filter (labels_now.is_fraud is null) as not_known,
        count(scores.score) as scored,
        count(*) filter (scores.is_alert) as flagged,
        avg(labels_now.is_fraud::int) filter (scores.is_alert) as precision_so_far,
        avg(scores.is_alert::int) filter (labels_now.is_fraud) as recall_so_far
    from cleaned_transactions as transactions
    left join labels_now on transactions.transaction_id = labels_now.transaction_id
    left join scores on transactions.transaction_id = scores.transaction_id
    group by all
)

-- While labels are still coming in, only the frauds are known, which would flatter precision.
select
    * exclude (precision_so_far, recall_so_far),
    if(not_known = 0, precision_so_far, null) as precision,
    if(not_known = 0, recall_so_far, null) as recall
from days
order by day
