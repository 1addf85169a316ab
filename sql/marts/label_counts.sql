-- One row: the transactions by what is known of them now.

with totals as (
    select coalesce(sum(columns(* exclude (day))), 0)::bigint from daily_labels
),

strays as (
    select count(*) as stray_dates from cleaned_transactions
    where occurred_at < $first_at or occurred_at > $now_at
),

cleared as (
    select count(*) as clearings, count(matched_by) as matched_clearings
    from clearings
    where transaction_id is not null
),

unmatched as (
    select count(distinct [matched_reports.delivery, matched_reports.line]) as unmatched_reports
    from matched_reports
    anti join cleaned_transactions
        on matched_reports.transaction_id = cleaned_transactions.transaction_id
),

ambiguous as (
    select count(distinct [delivery, line]) as ambiguous_reports
    from matched_reports
    where is_ambiguous and transaction_id is not null
)

select
    totals.transactions,
    strays.stray_dates,
    totals.reused_ids,
    totals.reversals,
    totals.matched_reversals,
    totals.multi_swipes,
    totals.declines,
    totals.unanswered,
    $first_at::timestamp as first_at,
    $now_at::timestamp as now_at,
    totals.frauds,
    totals.genuine,
    totals.rated_frauds / nullif(totals.rated, 0) as fraud_rate,
    totals.eventual_frauds,
    unmatched.*,
    ambiguous.*,
    cleared.*,
    totals.refunds,
    totals.transactions - totals.frauds - totals.genuine as not_known
from totals
cross join strays
cross join unmatched
cross join ambiguous
cross join cleared
