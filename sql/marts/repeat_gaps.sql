-- One row per purchase from $start on that repeats the card, merchant and amount of one in the day
-- before it.

with typed as (
    select * from cleaned_transactions
    where occurred_at >= $start
    union all by name
    select null::text as type
    where false
),

-- Few purchases share their card, merchant and amount with another, and only those are sorted.
repeated as (
    select hash(card_id, merchant_id, amount) as likeness
    from cleaned_transactions
    where occurred_at >= $start
    group by likeness
    having count(*) > 1
),

purchases as (
    select transaction_id, occurred_at, card_id, merchant_id, amount
    from typed
    where
        hash(card_id, merchant_id, amount) in (select repeated.likeness from repeated)
        and coalesce(type = 'purchase', true)
        and not is_reversal
        and is_declined is not true
        and card_id is not null
        and merchant_id is not null
)

select
    epoch(occurred_at - lag(occurred_at) over (
        partition by card_id, merchant_id, amount order by occurred_at, transaction_id
    )) as seconds
from purchases
qualify seconds <= 86400
