-- One row per clearing, with the transaction that it settles. Without a purchase, that is itself.

with own_ids as (
    select transaction_id as clearing_id, regexp_replace(transaction_id, '-clearing$', '') as id
    from movements
    where is_follower
),

-- Such a clearing gets back the id that it came with, unless another transaction has that.
free_ids as (
    select * from own_ids
    where id not in (select answered.transaction_id from answered)
)

select
    movements.transaction_id as clearing_id,
    if(
        movements.is_declined,
        null,
        coalesce(matches.purchase_id, free_ids.id, movements.transaction_id)
    ) as transaction_id,
    movements.original_id,
    movements.occurred_at as cleared_at,
    movements.size as amount,
    matches.matched_by
from movements
left join matches on movements.transaction_id = matches.transaction_id
left join free_ids on movements.transaction_id = free_ids.clearing_id
where movements.is_follower
order by movements.occurred_at, movements.transaction_id
