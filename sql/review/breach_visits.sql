-- One row per card, day and merchant, for the merchants that are worth a full scan: those with the
-- most victims above the expected number in some week or some four weeks.

with visits as not materialized (
    select purchases.merchant_id, purchases.card_id, purchases.day, cards.is_victim, cards.weight
    from purchases
    inner join cards on purchases.card_id = cards.card_id
    where purchases.is_approved and purchases.day + $soonest <= cards.last_day
),

customers as (
    select distinct
        visits.merchant_id,
        lengths.days,
        visits.day // lengths.days as period,
        visits.card_id,
        visits.is_victim,
        visits.weight
    from visits
    cross join (values (7), (28)) as lengths (days)
    where
        visits.merchant_id in (
            select hit.merchant_id from visits as hit
            where hit.is_victim
            group by hit.merchant_id
            having count(distinct hit.card_id) >= $least
        )
),

periods as (
    select
        merchant_id,
        count(*) filter (is_victim) as victims,
        sum(weight) * sum(victims) over same_period / sum(sum(weight)) over same_period as expected
    from customers
    group by merchant_id, days, period
    window same_period as (partition by days, period)
),

-- The order is that of Poisson's likelihood ratio, with a sign for too few victims.
likeliest as (
    select merchant_id
    from periods
    where victims > 0
    group by merchant_id
    order by
        max(sign(victims - expected) * (victims * (ln(victims / expected) - 1) + expected)) desc,
        merchant_id asc
    limit 50
)

select distinct visits.merchant_id, visits.card_id, visits.day
from visits
semi join likeliest on visits.merchant_id = likeliest.merchant_id
