-- One row per day from $start on: its transactions, by what is known of them now.

-- The empty select supplies `type` to the layouts that have none.
with transactions as not materialized (
    select * from cleaned_transactions
    where occurred_at >= $start
    union all by name
    select null::text as type
    where false
),

eventual_frauds as (
    select transaction_id from final_labels
    where is_fraud
),

-- A reported or reviewed row counts in a rate only once its silent neighbours do.
matured as (
    select transaction_id
    from label_states
    where
        is_covered
        and occurred_at >= $start
        and occurred_at + $label_delay <= $now_at
        and transaction_id in (
            select labels.transaction_id from labels
            where labels.source in ('report', 'verdict', 'challenge')
        )
),

labelled as (
    select
        transactions.*,
        labels_now.is_fraud as _is_fraud,
        eventual_frauds.transaction_id is not null as _is_eventual_fraud,
        labels_now.source in ('silence', 'label column') or matured.transaction_id is not null
            as _is_rated
    from transactions
    left join labels_now on transactions.transaction_id = labels_now.transaction_id
    left join eventual_frauds on transactions.transaction_id = eventual_frauds.transaction_id
    left join matured on transactions.transaction_id = matured.transaction_id
)

select
    local_time::date as day,
    count(*) as transactions,
    count(*) filter (regexp_matches(transaction_id, $suffix)) as reused_ids,
    count(*) filter (is_reversal) as reversals,
    count(reverses_id) filter (is_reversal) as matched_reversals,
    count(*) filter (is_multi_swipe) as multi_swipes,
    count(*) filter (is_declined) as declines,
    count(*) filter (is_declined is null) as unanswered,
    count(*) filter (type = 'refund' and not is_reversal) as refunds,
    count(*) filter (_is_fraud) as frauds,
    count(*) filter (not _is_fraud) as genuine,
    count(*) filter (_is_eventual_fraud) as eventual_frauds,
    count(_is_fraud) filter (_is_rated) as rated,
    count(*) filter (_is_fraud and _is_rated) as rated_frauds
from labelled
group by all
order by all
