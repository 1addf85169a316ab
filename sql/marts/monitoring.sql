-- One row per day: volume, alerts, how they turned out by the labels known now, and drift.

with clock as (
    select
        max(coverage.now_at) as now_at,
        min(transactions.local_time)::date as first_day,
        max(transactions.local_time)::date as last_day
    from cleaned_transactions as transactions
    inner join coverage on transactions.occurred_at between coverage.first_at and coverage.now_at
),

-- A day on which nothing was delivered must show.
calendar as (
    select unnest(generate_series(first_day, last_day, interval 1 day))::date as day from clock
),

reports as (
    select transaction_id, min(known_at) as reported_at
    from labels
    where is_fraud and source = 'report' and known_at <= (select clock.now_at from clock)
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
),

delivered as (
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
),

days as (
    select
        calendar.day,
        coalesce(columns(delivered.* exclude (day, days_to_report)), 0),
        delivered.days_to_report
    from calendar
    left join delivered on calendar.day = delivered.day
),

-- While labels are still coming in, only the frauds are known, which would flatter precision.
judged as (
    select
        day,
        caught,
        missed,
        caught / nullif(flagged, 0) as precision,
        caught / nullif(caught + missed, 0) as recall
    from days
    where not_known <= 0.05 * (frauds + genuine + not_known)
),

alert_counts as (
    select day, count(*) as alerts from alerts
    group by day
),

emptiness as (
    select day, avg(null_share) as null_share from null_rates
    group by day
),

movement as (
    select
        day,
        max(psi) filter (feature = '(score)') as score_drift,
        max(psi) filter (feature != '(score)') as feature_drift,
        arg_max(feature, (psi, feature)) filter (feature != '(score)') as most_drifted
    from drift
    group by day
)

select
    days.* exclude (caught, missed, expected_caught, expected_missed),
    coalesce(alert_counts.alerts, 0) as alerts,
    judged.* exclude (day),
    emptiness.null_share,
    movement.* exclude (day),
    days.expected_caught,
    days.expected_missed,
    days.expected_caught / nullif(days.flagged, 0) as estimated_precision,
    days.expected_caught / nullif(days.expected_caught + days.expected_missed, 0)
        as estimated_recall
from days
left join judged on days.day = judged.day
left join alert_counts on days.day = alert_counts.day
left join emptiness on days.day = emptiness.day
left join movement on days.day = movement.day
order by days.day
