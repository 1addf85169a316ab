"""The small simulation, written in each shipped layout."""

import numpy as np
import polars as pl

TIME = pl.col("authorised_at")
NUMBER = pl.col("card").str.slice(1).cast(int)


def in_layout(name, simulation):
    """Each keeps `authorised_at`, which only the simulated layout maps."""
    rows = simulation.transactions.with_columns(pl.col("amount").cast(float))
    is_fraud = pl.col("auth_id").is_in(simulation.reports["reported_auth_id"].implode())
    text = TIME.dt.strftime("%Y-%m-%d %H:%M:%S")
    if name == "simulated":
        return rows
    if name == "handbook":
        columns = {
            "TRANSACTION_ID": pl.int_range(pl.len()),
            "TX_DATETIME": text,
            "CUSTOMER_ID": NUMBER,
            "TERMINAL_ID": "merchant",
            "TX_AMOUNT": "amount",
            "TX_FRAUD": is_fraud.cast(int),
        }
    elif name == "sparkov":
        columns = {
            "trans_num": "auth_id",
            "trans_date_trans_time": text,
            "cc_num": NUMBER + 4_000_000_000_000_000,
            "amt": "amount",
            "lat": "home_lat",
            "long": "home_lon",
            "merch_lat": "merchant_lat",
            "merch_long": "merchant_lon",
            "is_fraud": is_fraud.cast(int),
            **{same: same for same in ("merchant", "category")},
        }
    elif name == "capitalone":
        columns = {
            "transactionDateTime": text.str.replace(" ", "T"),
            "transactionAmount": "amount",
            "accountNumber": (NUMBER + 700_000_000).cast(str),
            "cardLast4Digits": NUMBER.cast(str),
            "merchantName": "merchant",
            "merchantCategoryCode": "category",
            "transactionType": pl.col("type").str.to_uppercase(),
            "posEntryMode": pl.when("card_present").then(pl.lit("05")).otherwise(pl.lit("")),
            "posConditionCode": pl.lit("01"),
            "merchantCountryCode": "merchant_country",
            "acqCountry": pl.lit("US"),
            "cardPresent": "card_present",
            "cardCVV": pl.lit("414"),
            "enteredCVV": pl.when("cvv_ok").then(pl.lit("414")).otherwise(pl.lit("9")),
            "expirationDateKeyInMatch": pl.lit(False),
            "creditLimit": "credit_limit",
            "availableMoney": pl.col("credit_limit") - 100.25,
            "currentBalance": pl.lit(100.25),
            "accountOpenDate": "account_opened",
            "dateOfLastAddressChange": "account_opened",
            "currentExpDate": pl.lit("06/2029"),
            "isFraud": is_fraud,
        }
    elif name == "ieee_cis":
        # This is the joined file, with a few columns of each of its families.
        is_online = ~pl.col("card_present")
        columns = {
            "TransactionID": pl.int_range(pl.len()),
            "isFraud": is_fraud.cast(int),
            "TransactionDT": (TIME - TIME.min()).dt.total_seconds(),
            "TransactionAmt": "amount",
            "ProductCD": "category",
            "card1": NUMBER + 1_000,
            "card4": pl.lit("visa"),
            "addr1": pl.when(NUMBER % 3 > 0).then(NUMBER % 7 + 0.0),
            "M4": pl.when("cvv_ok").then(pl.lit("M0")),
            "V313": "credit_limit",
            "id-19": pl.when(is_online).then(NUMBER % 5 + 0.0),
            "id-20": pl.when(is_online).then(1.0),
            "DeviceInfo": pl.when(is_online).then(pl.lit("Windows")),
        }
    else:
        # Its last row comes twice, as real ones do.
        rows = rows.gather_every(3)
        noise = np.random.default_rng(0).normal(size=(28, rows.height))
        rows = rows.with_columns(
            (is_fraud * 2 + pl.Series(values)).alias(f"V{n}") for n, values in enumerate(noise, 1)
        )
        rows = rows.vstack(rows.tail(1))
        columns = {
            "Time": (TIME - TIME.min()).dt.total_seconds(),
            "Amount": "amount",
            "Class": is_fraud.cast(int),
            **{f"V{n}": f"V{n}" for n in range(1, 29)},
        }
    return rows.select(TIME, **columns)
