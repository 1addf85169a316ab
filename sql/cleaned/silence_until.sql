-- One row, if there are reports: silence means genuine up to the newest one, and never past now.

select least(max(known_at), (select max(t.occurred_at) from cleaned_transactions as t)) as until_at
from raw_labels
having max(known_at) is not null
