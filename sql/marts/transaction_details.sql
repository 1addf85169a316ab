-- One row per transaction: its features, its final label and its score.

select
    training_set.* exclude (
        earlier_labels, fraud_reported_at, is_covered, awaits_reports, training_set.control_weight
    ),
    transactions.merchant_id,
    scores.score,
    scores.is_alert,
    scores.reasons,
    scores.model_version
from training_set
inner join cleaned_transactions as transactions
    on training_set.transaction_id = transactions.transaction_id
left join scores on training_set.transaction_id = scores.transaction_id
