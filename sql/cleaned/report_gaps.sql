-- One row per period of transactions whose reports are missing, as when a file was never delivered.

with report_days as (
    select min(known_at) as first_at, max(known_at) as last_at
    from raw_labels
    where known_at is not null
    group by known_at::date
),

pauses as (
    select
        lag(last_at) over (order by first_at) as paused_at,
        first_at as resumed_at,
        date_diff('day', paused_at, resumed_at) as days
    from report_days
),

-- Reports that come monthly, or seldom, pause for long as a matter of course.
long_pauses as (
    select paused_at, resumed_at from pauses
    qualify count(days) over () >= 10 and days > 10 * median(days) over ()
),

-- A feed that stalled and then caught up has named the frauds of its pause.
counted as (
    select
        long_pauses.paused_at,
        long_pauses.resumed_at,
        transactions.occurred_at between long_pauses.paused_at and long_pauses.resumed_at
            as is_within,
        count(*) as transactions,
        count(*) filter (
            transactions.transaction_id in (
                select matched_reports.transaction_id from matched_reports
                where matched_reports.is_fraud
            )
        ) as frauds
    from long_pauses
    inner join cleaned_transactions as transactions
        on transactions.occurred_at between $silence_from::timestamp and $silence_until::timestamp
    group by all
),

judged as (
    select
        paused_at,
        resumed_at,
        sum(frauds) filter (is_within) as found,
        sum(transactions) filter (is_within)
        * sum(frauds / transactions) filter (not is_within) as expected
    from counted
    group by all
)

select paused_at - $label_delay as gap_from, resumed_at as gap_until
from judged
where expected >= 20 and found < expected / 4
order by gap_from
