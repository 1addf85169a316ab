-- One row per raw row whose match could depend on a row from $since on, or the other way round.
-- matches.sql pairs rows only by an id, or by card, merchant and amount. So it gives these rows
-- the same matches alone as among all, and the matches of the others cannot have changed.

-- The empty select supplies the columns that a layout may lack.
with recursive typed as not materialized (
    select * from raw_transactions
    union all by name
    select null::text as type, null::text as original_id
    where false
),

-- Hashes keep this small. If two collide, a few more rows are matched again.
marks as materialized (
    select
        hash(given_id_of(transaction_id)) as own,
        if(original_id is null, own, hash(given_id_of(original_id::text))) as named,
        if(card_id is null, null, hash(card_id, merchant_id, abs(amount))) as likeness,
        hash(delivery, line) as place,
        original_id is null and (type != 'purchase' or amount < 0) as may_match_by_amount,
        occurred_at >= $since as is_new
    from typed
),

ties as materialized (
    select own, named as other from marks
    where own != named
    union all
    select own, likeness as other from marks
    where likeness in (
        select followers.likeness from marks as followers
        where followers.may_match_by_amount
    )
),

-- A response to a clearing is not among the changes that $since tells of.
changed as (
    select own as mark from marks
    where is_new
    union all
    select hash(given_id_of(raw_responses.transaction_id)) as mark
    from raw_responses
    semi join clearings on raw_responses.transaction_id = clearings.clearing_id
),

reached as (
    select mark from changed
    union
    select tied.mark
    from (
        select ties.other as mark from ties semi join reached on ties.own = reached.mark
        union all
        select ties.own as mark from ties semi join reached on ties.other = reached.mark
    ) as tied
)

select * from raw_transactions
where hash(delivery, line) in (
    select marks.place from marks semi join reached on marks.own = reached.mark
)
