-- One row per attempt to pay with a card from $start on, as attacks are sought in it.

select
    transaction_id,
    occurred_at,
    card_id,
    coalesce(customer_id::text, card_id) as customer_id,
    merchant_id,
    device_id::text as device_id,
    ip_address::text as ip_address,
    merchant_name::text as merchant_name,
    amount::double as amount,
    is_declined,
    amount < $small_amount as is_small,
    -- A block declines honest customers too, and would keep its own alarm on.
    is_declined is true and transaction_id not in (
        select decisions.transaction_id from decisions
        where decisions.is_live and decisions.list_entry is not null
    ) as is_refused
from ledger
where
    occurred_at >= $start
    and card_id is not null
    and not reverses(type, amount)
    and type is distinct from 'refund'
