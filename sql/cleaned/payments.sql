-- One row per transaction: what it has cost the cardholder, and what totals are split by.

-- The empty select supplies the columns that a layout may lack.
with typed as not materialized (
    select * from cleaned_transactions
    union all by name
    select
        null::text as type,
        null::text as original_id,
        null::text as merchant_name,
        null::text as category,
        null::text as merchant_country,
        null::text as entry_mode,
        null::boolean as is_card_present
    where false
),

followers as (
    select typed.transaction_id, typed.type, typed.original_id, typed.amount, links.purchase_id
    from typed
    inner join links on typed.transaction_id = links.transaction_id
    where typed.is_declined is not true
),

-- Increments and reversals change a hold, of which a clearing has taken account. A reversal of the
-- clearing itself comes after that, as a refund does.
steps as (
    select
        *,
        type = 'increment' or type = 'reversal' and coalesce(original_id::text, '') not in (
            select clearings.clearing_id from clearings
        ) as is_of_hold
    from followers
),

holds as (
    select purchase_id, sum(if(type = 'increment', amount, -abs(amount))) as change
    from steps
    where is_of_hold
    group by purchase_id
),

-- A refund can be reversed too.
refunds as (
    select
        steps.purchase_id,
        sum(greatest(abs(steps.amount) + coalesce(holds.change, 0), 0)) as refunded
    from steps
    left join holds on steps.transaction_id = holds.purchase_id
    where steps.is_of_hold is not true
    group by steps.purchase_id
),

joined as (
    select
        typed.* replace (typed.is_declined or interventions.is_stopped is true as is_declined),
        (typed.is_reversal or typed.type = 'refund') is not true as _is_attempt,
        links.purchase_id is not null as _is_linked,
        greatest(abs(typed.amount) + coalesce(holds.change, 0), 0) as _held,
        coalesce(refunds.refunded, 0) as _refunded
    from typed
    left join links on typed.transaction_id = links.transaction_id
    left join interventions on typed.transaction_id = interventions.transaction_id
    left join holds on typed.transaction_id = holds.purchase_id
    left join refunds on typed.transaction_id = refunds.purchase_id
)

select
    transaction_id,
    occurred_at,
    local_time::date as day,
    card_id,
    merchant_id,
    merchant_name::text as merchant_name,
    category,
    merchant_country,
    case is_card_present
        when true then 'card present' when false then 'card not present' else entry_mode
    end as channel,
    _is_attempt as is_attempt,
    is_declined,
    settled_amount,
    (case
        when settled_amount is not null then settled_amount - _refunded
        when is_declined then 0 - _refunded
        -- What follows a purchase counts with that, where it is known.
        when _is_linked then 0
        when _is_attempt then _held - _refunded
        when type = 'reversal' and exists (select 1 from clearings) then 0
        -- A credit of another type, such as paying off the card, is no spending.
        when type not in ('purchase', 'reversal', 'refund') then 0
        else 0 - _held
    end)::decimal(18, 3) as spend
from joined
