-- One row per payment that the service declined, challenged, or let through in the control group.

-- The empty select supplies `response` to the layouts that have none.
with transactions as not materialized (
    select * from cleaned_transactions
    union all by name
    select null::text as response
    where false
),

-- A run that was cut off delivers the same actions again.
actions as (
    select distinct transaction_id, action, control_chance from raw_actions
),

statements as (
    select
        transaction_id,
        arg_max(is_fraud, verdict) as is_fraud,
        arg_max(is_fraud, verdict) filter (source = 'challenge') as is_denied
    from verdicts
    where undone_at is null
    group by transaction_id
),

-- A file without responses says nothing of an outcome, but a clearing does.
outcomes as (
    select
        actions.*,
        transactions.occurred_at,
        statements.is_fraud,
        actions.action != 'approve' and (
            not transactions.is_declined
            and (transactions.response is not null or transactions.settled_amount is not null)
        ) is not true as is_held_up,
        is_held_up and (actions.action = 'decline' or statements.is_denied is not false)
            as is_stopped
    from actions
    inner join transactions on actions.transaction_id = transactions.transaction_id
    left join statements on actions.transaction_id = statements.transaction_id
),

-- Cardholders confirm a challenge, and thieves walk away from it. So the labels of such payments
-- count only while those just before have left few unknown beside their frauds.
weighed as (
    select
        *,
        count(*) filter (is_stopped and is_fraud is null) over just_before
        <= 0.25 * count(*) filter (is_fraud) over just_before + 0.01 * count(*) over just_before
            as is_fair_sample
    from outcomes
    window just_before as (
        partition by action, control_chance is null order by occurred_at, transaction_id
        rows between 200 preceding and 1 preceding
    )
)

select
    transaction_id,
    occurred_at,
    action,
    control_chance,
    case
        when control_chance is null then is_fair_sample::int
        when action = 'approve' then 1 / control_chance
        else 0
    end as control_weight,
    is_held_up,
    is_stopped
from weighed
order by occurred_at, transaction_id
