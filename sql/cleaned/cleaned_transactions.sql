-- One row per transaction: its latest version, with reversals and multi-swipes flagged.
-- matches.sql then fills in `reverses_id`, which no feature may read.

with latest as (
    select * exclude (delivery, line)
    from raw_payments
    qualify row_number() over (partition by transaction_id order by delivery desc, line desc) = 1
),

-- The empty select supplies `type` to the layouts that have none.
typed as not materialized (
    select * from latest
    union all by name
    select null::text as type
    where false
),

-- `reverses` is a macro from base/schema.py.
movements as not materialized (
    select
        transaction_id,
        occurred_at,
        card_id,
        merchant_id,
        abs(amount) as size,
        is_declined,
        reverses(type, amount) as is_reversal,
        coalesce(type = 'purchase', true) and amount >= 0 as is_purchase
    from typed
),

-- Few purchases share their card, merchant and amount with another, and only those are sorted.
repeated as (
    select hash(card_id, merchant_id, size) as likeness
    from movements
    group by likeness
    having count(*) > 1
),

-- An attempt after a decline is a retry, and repeats no purchase.
repeats as (
    select transaction_id
    from movements
    where
        hash(card_id, merchant_id, size) in (select repeated.likeness from repeated)
        and is_purchase
        and card_id is not null
        and merchant_id is not null
    qualify occurred_at - $multi_swipe_window <= max(if(is_declined, null, occurred_at)) over (
        partition by card_id, merchant_id, size order by occurred_at, transaction_id
        rows between unbounded preceding and 1 preceding
    )
),

flagged as (
    select
        latest.*,
        case $timezone
            when 'UTC' then latest.occurred_at
            else timezone($timezone, timezone('UTC', latest.occurred_at))
        end as local_time,
        reversals.transaction_id is not null as is_reversal,
        null::text as reverses_id,
        repeats.transaction_id is not null as repeats_purchase,
        repeats.transaction_id is not null and latest.is_declined is not true as is_multi_swipe
    from latest
    left join movements as reversals
        on latest.transaction_id = reversals.transaction_id and reversals.is_reversal
    left join repeats on latest.transaction_id = repeats.transaction_id
)

select * from flagged
order by occurred_at, transaction_id
