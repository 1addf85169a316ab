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

-- While labels are still coming in, only the frauds are known, which would flatter precision.
counted as (
    select
        calendar.day,
        coalesce(columns(delivered.* exclude (day, days_to_report)), 0),
        delivered.days_to_report,
        coalesce(
            delivered.not_known
            <= 0.05 * (delivered.frauds + delivered.genuine + delivered.not_known),
            true
        ) as is_judged
    from calendar
    left join daily_decisions as delivered on calendar.day = delivered.day
),

-- One day's control group is too small, so that of four weeks tells what the day's declines were.
controlled as (
    select
        *,
        coalesce(
            sum(control_frauds) filter (is_judged) over weeks
            / nullif(sum(control_labelled) filter (is_judged) over weeks, 0),
            sum(control_frauds) filter (is_judged) over ()
            / nullif(sum(control_labelled) filter (is_judged) over (), 0)
        ) as control_rate,
        if(control_rate is null and is_judged, 0, drawn) as added
    from counted
    window weeks as (order by day rows 27 preceding)
),

days as (
    select
        * exclude (drawn, drawn_score, control_labelled, control_frauds, control_rate, added)
        replace (
            scored + added as scored,
            flagged + added as flagged,
            caught + added * coalesce(control_rate, 0) as caught,
            expected_caught + if(added > 0, drawn_score, 0) as expected_caught,
            stopped_unseen + drawn - added as stopped_unseen
        )
    from controlled
),

judged as (
    select
        day,
        caught,
        missed,
        caught / nullif(flagged, 0) as precision,
        caught / nullif(caught + missed, 0) as recall
    from days
    where is_judged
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
    days.* exclude (caught, missed, expected_caught, expected_missed, days.is_judged),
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
