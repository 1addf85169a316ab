-- One row per transaction: its features, its final label, and what was believed before that.

select features.*, label_states.* exclude (transaction_id, occurred_at)
from features
inner join label_states on features.transaction_id = label_states.transaction_id
