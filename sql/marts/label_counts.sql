-- One row: the transactions by what is known of them now.

with totals as (
    select
        count(*) as transactions,
        count(*) filter (occurred_at not between $first_at and $now_at) as stray_dates,
        count(*) filter (regexp_matches(transaction_id, $suffix)) as reused_ids,
        count(*) filter (is_reversal) as reversals,
        count(reverses_id) filter (is_reversal) as matched_reversals,
        count(*) filter (is_multi_swipe) as multi_swipes,
        count(*) filter (is_declined) as declines,
        count(*) filter (is_declined is null) as unanswered
    from cleaned_transactions
),

money_back as (
    select count(*) as reversals_and_refunds from payments
    where not is_attempt
),

cleared as (
    select count(*) as clearings, count(matched_by) as matched_clearings
    from clearings
    where transaction_id is not null
),

-- A reported or reviewed row counts in a rate only once its silent neighbours do.
matured as (
    select transaction_id
    from label_states
    where
        is_covered
        and occurred_at + $label_delay <= $now_at
        and transaction_id in (
            select labels.transaction_id from labels
            where labels.source in ('report', 'verdict')
        )
),

counts as (
    select
        count(*) filter (is_fraud) as frauds,
        count(*) filter (not is_fraud) as genuine,
        avg(is_fraud::int) filter (
            source in ('silence', 'label column')
            or transaction_id in (select matured.transaction_id from matured)
        ) as fraud_rate
    from labels_now
),

eventually as (
    select count(*) as eventual_frauds
    from final_labels
    where is_fraud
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
    totals.*,
    $first_at::timestamp as first_at,
    $now_at::timestamp as now_at,
    counts.*,
    eventually.*,
    unmatched.*,
    ambiguous.*,
    cleared.*,
    money_back.reversals_and_refunds - totals.reversals as refunds,
    totals.transactions - counts.frauds - counts.genuine as not_known
from totals
cross join counts
cross join eventually
cross join unmatched
cross join ambiguous
cross join cleared
cross join money_back
