-- One row per transaction, with what the service has taken and been told since the last run.

-- The empty select supplies the columns that a layout may lack.
with known as not materialized (
    select * from cleaned_transactions
    union all by name
    select * from taken
    union all by name
    select
        null::text as type,
        null::text as response,
        null::text as category,
        null::text as card_last4,
        null::text as customer_id,
        null::text as merchant_name,
        null::text as device_id,
        null::text as ip_address,
        null::text as email
    where false
),

-- The service's own decline holds until a response says otherwise.
stopped as (
    select transaction_id from decided
    where action = 'decline'
    union
    select transaction_id from interventions
    where action = 'decline' and is_stopped
)

select
    known.* replace (
        coalesce(responses.response, known.response) as response,
        case
            when responses.response is not null then responses.is_declined
            when known.response is null and stopped.transaction_id is not null then true
            else known.is_declined
        end as is_declined
    )
from known
left join responses on known.transaction_id = responses.transaction_id
left join stopped on known.transaction_id = stopped.transaction_id
