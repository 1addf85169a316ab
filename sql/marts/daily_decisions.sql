-- One row per day from $start until $end: its transactions and decisions, by the labels known now.

with reports as (
    select transaction_id, min(known_at) as reported_at
    from labels
    where is_fraud and source = 'report' and known_at <= (select coverage.now_at from coverage)
    group by transaction_id
),

-- A decline that nobody has labelled never will be, so it counts in no precision or recall.
decided as (
    select
        payments.day,
        payments.spend,
        payments.is_declined,
        labels_now.is_fraud,
        scores.is_alert,
        epoch(reports.reported_at - payments.occurred_at) / 86400 as days_to_report,
        payments.is_declined is true and labels_now.is_fraud is null as is_left_out,
        if(is_left_out, null, scores.score) as score
    from payments
    left join labels_now on payments.transaction_id = labels_now.transaction_id
    left join reports on payments.transaction_id = reports.transaction_id
    left join scores on payments.transaction_id = scores.transaction_id
    where payments.occurred_at >= $start and payments.occurred_at < $end
)

select
    day,
    count(*) as transactions,
    sum(spend) as total_amount,
    count(*) filter (is_fraud) as frauds,
    count(*) filter (not is_fraud) as genuine,
    count(*) filter (is_fraud is null and not is_left_out) as not_known,
    count(score) as scored,
    count(score) filter (is_alert) as flagged,
    count(*) filter (is_alert and is_fraud) as caught,
    count(*) filter (not is_alert and is_fraud) as missed,
    sum(score) filter (is_alert) as expected_caught,
    sum(score) filter (not is_alert) as expected_missed,
    count(*) filter (is_declined) as declines,
    count(*) filter (is_left_out and is_alert) as flagged_declines,
    median(days_to_report) as days_to_report
from decided
group by day
order by day
