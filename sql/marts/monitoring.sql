-- One row per day: volume, alerts, how they turned out by the labels known now, and drift.

with clock as (
    select min(local_time)::date as first_day, max(local_time)::date as last_day
    from cleaned_transactions
    where occurred_at in ($first_at, $now_at)
),

-- A day on which nothing was delivered must show.
calendar as (
    select unnest(generate_series(first_day, last_day, interval 1 day))::date as day from clock
),

days as (
    select
        calendar.day,
        coalesce(columns(delivered.* exclude (day, days_to_report)), 0),
        delivered.days_to_report
    from calendar
    left join daily_decisions as delivered on calendar.day = delivered.day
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
