-- One row per transaction: its features, its final label, and what was believed before that.

select features.*, label_states.* exclude (transaction_id, occurred_at)
from features
-- The times are equal anyway. Saying so lets a filter on time skip the labels of other days.
inner join label_states
    on
        features.transaction_id = label_states.transaction_id
        and features.occurred_at = label_states.occurred_at
