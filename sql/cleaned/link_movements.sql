-- One row per transaction, as matches.sql reads them to link increments, reversals and refunds.

with typed as not materialized (
    select * from cleaned_transactions
    union all by name
    select null::text as type, null::text as original_id
    where false
),

-- A refund may name a clearing or an advice, and not the authorisation.
cleared as (
    select
        given_id_of(clearing_id) as given_id,
        min(coalesce(transaction_id, original_id)) as transaction_id
    from clearings
    where given_id_of(clearing_id) != given_id_of(coalesce(transaction_id, original_id))
    group by all
)

select
    typed.transaction_id,
    coalesce(cleared.transaction_id, typed.original_id::text) as original_id,
    typed.occurred_at,
    typed.card_id,
    typed.merchant_id,
    abs(typed.amount) as size,
    typed.is_declined,
    case
        when typed.is_reversal then 'reversal'
        when typed.type in ('refund', 'increment') then typed.type
        else 'purchase'
    end as step,
    step != 'purchase' as is_follower,
    '-infinity'::timestamp as earliest_purchase_at
from typed
left join cleared on typed.original_id::text = cleared.given_id
