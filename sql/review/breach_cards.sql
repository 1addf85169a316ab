-- One row per card: the days on which it could have had its first fraud, and whether it had.

with victims as (
    select
        card_id,
        min(occurred_at) as fraud_at,
        list(distinct merchant_id) as defrauded_at
    from frauds
    where is_clue
    group by card_id
)

select
    purchases.card_id,
    victims.fraud_at,
    victims.defrauded_at,
    victims.fraud_at is not null as is_victim,
    count(*) as purchases,
    min(purchases.day) as first_day,
    -- A card that has long been silent is probably closed, and would make the others look unlucky.
    coalesce(
        date_diff('day', $start, victims.fraud_at),
        least(max(purchases.day) + 60, date_diff('day', $start, $end))
    )::int as last_day
from purchases
left join victims on purchases.card_id = victims.card_id
where
    purchases.is_approved and (victims.fraud_at is null or purchases.occurred_at < victims.fraud_at)
group by purchases.card_id, victims.fraud_at, victims.defrauded_at
