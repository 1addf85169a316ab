-- One row per transaction from $start on that is sampled, was ever a fraud, or is the first or last
-- of history.

select
    * exclude (transaction_id, card_id, day),
    if(is_fraud or earlier_labels is not null, card_id, null) as card_id
from label_states
where
    occurred_at >= $start
    and (
        $one_in = 1
        or hash(transaction_id) % $one_in = 0
        or is_fraud
        or earlier_labels is not null
        or occurred_at in ($first_at, $now_at)
    )
