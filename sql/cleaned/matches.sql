-- One row per follower (a clearing, increment, reversal or refund) whose purchase is found in
-- `movements`. clearing_movements.sql and link_movements.sql each supply those.

-- `given_id_of` is a macro from base/database.py.
with recursive go_betweens as (
    select given_id_of(transaction_id) as given_id, given_id_of(original_id) as named_id
    from movements
    where step != 'purchase' and given_id_of(original_id) != given_id_of(transaction_id)
),

-- A row may name another step of its payment, which in turn names the purchase.
named as (
    select
        transaction_id,
        given_id_of(coalesce(original_id, transaction_id)) as named_id,
        0 as hops
    from movements
    where is_follower
    union all
    select named.transaction_id, go_betweens.named_id, named.hops + 1 as hops
    from named
    inner join go_betweens on named.named_id = go_betweens.given_id
    where named.hops < 10
),

-- Short codes recur, so the card must agree. A refund has steps of its own: a clearing of the same
-- amount, or a reversal.
by_id as (
    select followers.transaction_id, found.transaction_id as purchase_id
    from named
    inner join movements as followers on named.transaction_id = followers.transaction_id
    inner join movements as found on named.named_id = given_id_of(found.transaction_id)
    where
        followers.transaction_id != found.transaction_id
        and ((followers.card_id = found.card_id) is not false or len(followers.original_id) > 6)
        and case found.step
            when 'purchase' then true
            when 'increment' then followers.step != 'increment'
            when 'clearing' then false
            else
                named.hops = 0 and followers.original_id is not null and (
                    followers.step = 'refund' and followers.size = found.size
                    or followers.step = 'reversal' and found.step = 'refund'
                )
        end
    qualify row_number() over (
        partition by followers.transaction_id
        order by
            followers.card_id is distinct from found.card_id,
            found.step = 'increment',
            named.hops,
            found.is_declined is true,
            found.occurred_at > followers.occurred_at,
            abs(epoch(followers.occurred_at - found.occurred_at)),
            found.transaction_id
    ) = 1
),

-- A follower that names its purchase is never given to another.
unmatched as not materialized (
    select * from movements
    where
        card_id is not null
        and is_declined is not true
        and step != 'increment'
        and not (is_follower and original_id is not null)
        and transaction_id not in (select by_id.transaction_id from by_id)
        and (is_follower or transaction_id not in (select by_id.purchase_id from by_id))
),

-- The others pair off with purchases of their card, merchant and amount as closing brackets do with
-- opening ones: a purchase goes one level down, and the next follower at that level is its own.
levels as (
    select
        *,
        is_follower::int + sum(if(is_follower, -1, 1)) over (
            partition by card_id, merchant_id, size
            order by occurred_at, is_follower, transaction_id
            rows unbounded preceding
        ) as level
    from unmatched
    where (card_id, size) in (
        select followers.card_id, followers.size
        from unmatched as followers
        where followers.is_follower
    )
),

by_amount as (
    select transaction_id, lag(transaction_id) over same_level as purchase_id
    from levels
    window
        same_level as (
            partition by card_id, merchant_id, size, level
            order by occurred_at, is_follower, transaction_id
        )
    qualify is_follower and lag(occurred_at) over same_level >= earliest_purchase_at
)

select *, 'id' as matched_by from by_id
union all
select *, 'amount' as matched_by from by_amount
