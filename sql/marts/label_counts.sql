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

counts as (
    select count(*) filter (is_fraud) as frauds, count(*) filter (not is_fraud) as genuine
    from labels_now
),

eventually as (
    select count(*) as eventual_frauds
    from final_labels
    where is_fraud
),

unmatched as (
    select count(*) as unmatched_reports
    from raw_labels
    anti join cleaned_transactions
        on raw_labels.transaction_id = cleaned_transactions.transaction_id
    where raw_labels.known_at is not null and raw_labels.is_fraud is not null
)

select
    clock.*,
    counts.*,
    eventually.*,
    unmatched.*,
    clock.transactions - counts.frauds - counts.genuine as not_known
from clock
cross join counts
cross join eventually
cross join unmatched
