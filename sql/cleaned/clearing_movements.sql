-- One row per clearing, and per purchase that it may clear, as matches.sql reads them.

with latest as (
    select * from answered
    where
        exists (
            select 1 from answered as others
            where others.type in ('clearing', 'advice')
        )
    qualify row_number() over (partition by transaction_id order by delivery desc, line desc) = 1
)

-- An advice moves no money, like a clearing that has failed, but a later row may name it. Hotels,
-- airlines and car hire may clear up to 31 days after the authorisation.
select
    transaction_id,
    original_id::text as original_id,
    occurred_at,
    card_id,
    merchant_id,
    amount as size,
    if(type = 'advice', true, is_declined) as is_declined,
    case
        when type in ('clearing', 'advice') then 'clearing'
        when type = 'increment' then 'increment'
        else 'purchase'
    end as step,
    step = 'clearing' as is_follower,
    occurred_at - interval 31 day as earliest_purchase_at
from latest
where not reverses(type, amount) and type is distinct from 'refund'
