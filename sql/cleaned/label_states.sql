-- One row per transaction: its final label, if any, and whether reports or a label column cover it.

with in_gaps as (
    select transactions.transaction_id
    from cleaned_transactions as transactions
    inner join report_gaps
        on transactions.occurred_at between report_gaps.gap_from and report_gaps.gap_until
),

states as (
    select
        transactions.transaction_id,
        transactions.occurred_at,
        transactions.card_id,
        transactions.is_declined or interventions.is_held_up is true as is_declined,
        coalesce(interventions.control_weight, 1) as control_weight,
        transactions.local_time::date as day,
        final_labels.* exclude (transaction_id),
        transactions.occurred_at between coverage.first_at and coverage.now_at as is_in_period,
        transactions.occurred_at >= coverage.silence_from
        and transactions.transaction_id not in (select in_gaps.transaction_id from in_gaps)
            as is_followed,
        transactions.occurred_at <= coverage.silence_until as is_due,
        transactions.transaction_id in (
            select matched_reports.transaction_id from matched_reports
            where matched_reports.is_ambiguous and matched_reports.transaction_id is not null
        ) as is_suspect
    from cleaned_transactions as transactions
    left join final_labels on transactions.transaction_id = final_labels.transaction_id
    left join interventions on transactions.transaction_id = interventions.transaction_id
    cross join coverage
)

-- A payment without weight is no fair sample, or the control group stands for it.
select
    transaction_id,
    occurred_at,
    card_id,
    day,
    is_fraud,
    known_at,
    earlier_labels,
    fraud_reported_at,
    (
        is_in_period and control_weight > 0 and is_fraud is not null
        and (has_label_column or is_declined or is_followed and is_due and not is_declined)
    ) is true as is_covered,
    (
        is_in_period and control_weight > 0 and is_followed and not is_declined
        and not is_suspect and has_label_column is not true
    ) is true as awaits_reports,
    control_weight
from states
