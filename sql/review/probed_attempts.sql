-- One row per attempt and key, for the merchants, devices and addresses at which enough cards have
-- been declined, or have paid small amounts, since $since. Most keys never come near an alarm.

with keyed as not materialized (
    select 'merchant_id' as key, merchant_id as value, * from attempts
    union all
    select 'device_id' as key, device_id as value, * from attempts
    union all
    select 'ip_address' as key, ip_address as value, * from attempts
),

hours as (
    select
        key,
        value,
        date_trunc('hour', occurred_at) as hour,
        count(distinct card_id) as cards,
        count(distinct card_id) filter (is_refused) as refused
    from keyed
    where occurred_at >= $since and value is not null and (is_small or is_refused)
    group by all
),

probed as (
    select key, value
    from hours
    window same_key as (partition by key, value order by hour)
    qualify
        sum(cards) over (same_key range interval 1 hour preceding) >= $least
        or sum(refused) over (same_key range interval 24 hour preceding) >= $least
),

-- A script that takes turns at a few merchants makes each far busier than in the week before.
merchants as (
    select
        time_bucket(interval 10 minute, occurred_at) as period,
        bool_and(is_refused) as is_refused,
        count(*) < 5 + 10 * sum(count(*)) over last_week / (7 * 24 * 6) as is_as_busy_as_ever
    from attempts
    where exists (select 1 from probed)
    group by period, merchant_id
    window last_week as (partition by merchant_id order by period range interval 7 day preceding)
),

-- When most merchants see nothing but declines, the cause is the issuer's own.
outages as (
    select period from merchants
    where is_as_busy_as_ever
    group by period
    having count(*) >= 5 and avg(is_refused::int) > 0.5
)

select
    keyed.* replace (
        keyed.is_refused and (keyed.key != 'merchant_id' or outages.period is null) as is_refused
    )
from keyed
semi join probed on keyed.key = probed.key and keyed.value = probed.value
left join outages on time_bucket(interval 10 minute, keyed.occurred_at) = outages.period
order by keyed.occurred_at, keyed.transaction_id
