-- One row per delivered version of a row, with the later word on its response.

-- The empty select supplies the columns that a layout may lack.
with typed as not materialized (
    select * from raw_transactions
    union all by name
    select null::text as type, null::text as response, null::text as original_id
    where false
),

responses as (
    select * from raw_responses
    qualify row_number() over (partition by transaction_id order by delivery desc, line desc) = 1
)

select
    typed.* replace (
        if(responses.delivery > typed.delivery, responses.response, typed.response) as response,
        if(responses.delivery > typed.delivery, responses.is_declined, typed.is_declined)
            as is_declined
    )
from typed
left join responses on typed.transaction_id = responses.transaction_id
