-- One row per day from $start until $end: its transactions and decisions, by the labels known now.

with reports as (
    select transaction_id, min(known_at) as reported_at
    from labels
    where is_fraud and source = 'report' and known_at <= (select coverage.now_at from coverage)
    group by transaction_id
),

-- A decline that nobody has labelled never will be, so it counts in no precision or recall. Those
-- that the control group was drawn from are counted apart, since that tells what they were.
decided as (
    select
        payments.day,
        payments.spend,
        payments.is_declined,
        labels_now.is_fraud,
        scores.is_alert or interventions.control_chance is not null as is_flagged,
        interventions.control_weight = 0 as is_weightless,
        is_weightless and interventions.control_chance is not null as is_drawn,
        if(interventions.action = 'approve', interventions.control_weight, null) as control_weight,
        interventions.control_chance is null
        and (is_weightless or interventions.is_stopped and labels_now.is_fraud is null)
            as is_stopped_unseen,
        epoch(reports.reported_at - payments.occurred_at) / 86400 as days_to_report,
        payments.is_declined is true and labels_now.is_fraud is null as is_left_out,
        if(is_left_out or is_weightless, null, scores.score) as own_score,
        if(is_drawn, scores.score, null) as drawn_score
    from payments
    left join labels_now on payments.transaction_id = labels_now.transaction_id
    left join reports on payments.transaction_id = reports.transaction_id
    left join scores on payments.transaction_id = scores.transaction_id
    left join interventions on payments.transaction_id = interventions.transaction_id
    where payments.occurred_at >= $start and payments.occurred_at < $end
)

select
    day,
    count(*) as transactions,
    sum(spend) as total_amount,
    count(*) filter (is_fraud) as frauds,
    count(*) filter (not is_fraud) as genuine,
    count(*) filter (is_fraud is null and not is_left_out) as not_known,
    count(own_score) as scored,
    count(own_score) filter (is_flagged) as flagged,
    count(own_score) filter (is_flagged and is_fraud) as caught,
    count(own_score) filter (not is_flagged and is_fraud) as missed,
    sum(own_score) filter (is_flagged) as expected_caught,
    sum(own_score) filter (not is_flagged) as expected_missed,
    count(*) filter (is_declined) as declines,
    count(*) filter (is_left_out and is_flagged) as flagged_declines,
    count(*) filter (is_stopped_unseen) as stopped_unseen,
    count(drawn_score) as drawn,
    sum(drawn_score) as drawn_score,
    sum(control_weight) filter (is_fraud is not null) as control_labelled,
    sum(control_weight) filter (is_fraud) as control_frauds,
    median(days_to_report) as days_to_report
from decided
group by day
order by day
