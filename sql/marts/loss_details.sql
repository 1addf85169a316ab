-- One row per month from $start on, channel, category and country, and by whether the labels of its
-- days are in.

with frauds as (
    select transaction_id from final_labels
    where is_fraud
),

-- Until a payment has cleared, it can be reversed. Without a later clearing, a day is allowed.
first_clearings as (
    select transaction_id, min(cleared_at) as cleared_at
    from clearings
    where transaction_id in (select frauds.transaction_id from frauds)
    group by transaction_id
),

decisions as (
    select scores.* from scores
    semi join frauds on scores.transaction_id = frauds.transaction_id
    where scores.score is not null
),

judged as (
    select
        payments.*,
        monitoring.caught is not null as is_complete,
        if(frauds.transaction_id is null, null, payments.spend) as loss,
        decisions.is_alert,
        decisions.decided_at < if(
            first_clearings.cleared_at > payments.occurred_at,
            first_clearings.cleared_at,
            payments.occurred_at + interval 1 day
        ) as is_in_time
    from payments
    left join monitoring on payments.day = monitoring.day
    left join frauds on payments.transaction_id = frauds.transaction_id
    left join first_clearings on payments.transaction_id = first_clearings.transaction_id
    left join decisions on payments.transaction_id = decisions.transaction_id
    where payments.occurred_at >= $start
)

select
    date_trunc('month', day)::date as month,
    channel,
    category,
    merchant_country,
    is_complete,
    sum(spend) as spend,
    coalesce(sum(loss), 0) as fraud_amount,
    count(loss) as frauds,
    count(*) filter (is_attempt and is_declined is not null) as attempts,
    count(*) filter (is_attempt and not is_declined) as approvals,
    coalesce(sum(settled_amount), 0) as settled_amount,
    coalesce(sum(loss) filter (is_alert is not null), 0) as scored_loss,
    coalesce(sum(loss) filter (is_alert), 0) as flagged_loss,
    coalesce(sum(loss) filter (is_alert and is_in_time), 0) as flagged_in_time_loss
from judged
group by all
order by all
