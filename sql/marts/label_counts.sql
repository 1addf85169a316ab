-- One row: the transactions by what is known of them now, which is the newest transaction's time.

with clock as (
    select
        count(*) as transactions,
        min(occurred_at) as first_at,
        max(occurred_at) as now_at,
        count(*) filter (is_reversal) as reversals,
        count(reverses_id) as matched_reversals,
        count(*) filter (is_multi_swipe) as multi_swipes
    from cleaned_transactions
),

beliefs as (
    select
        arg_max(labels.is_fraud, labels.known_at) filter (labels.known_at <= clock.now_at) as now,
        arg_max(labels.is_fraud, labels.known_at) as eventually
    from labels
    cross join clock
    group by labels.transaction_id
),

counts as (
    select
        count(*) filter (now) as frauds,
        count(*) filter (not now) as genuine,
        count(*) filter (eventually) as eventual_frauds
    from beliefs
),

unmatched as (
    select count(*) as unmatched_reports
    from raw_labels
    anti join cleaned_transactions
        on raw_labels.transaction_id = cleaned_transactions.transaction_id
    where raw_labels.is_fraud is not null
)

select
    clock.*,
    counts.*,
    unmatched.*,
    clock.transactions - counts.frauds - counts.genuine as not_known
from clock
cross join counts
cross join unmatched
