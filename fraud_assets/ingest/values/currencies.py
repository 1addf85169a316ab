"""Knows the currencies' signs, ISO 4217 codes and decimals."""

SIGN_CODES = {"€": "EUR", "£": "GBP", "US$": "USD"}
DOLLARS = {"USD", "CAD", "AUD", "NZD", "SGD", "HKD"}
USUAL_DECIMALS = 2
# This lists each currency whose minor unit is not a hundredth, by letters and by number.
UNUSUAL_DECIMALS = {
    code: decimals
    for decimals, codes in {
        0: "BIF 108 CLP 152 DJF 262 GNF 324 ISK 352 JPY 392 KMF 174 KRW 410 PYG 600 RWF 646 "
        "UGX 800 UYI 940 VND 704 VUV 548 XAF 950 XOF 952 XPF 953",
        3: "BHD 048 IQD 368 JOD 400 KWD 414 LYD 434 OMR 512 TND 788",
        4: "CLF 990 UYW 927",
    }.items()
    for code in codes.split()
}


def code_of(currency: str) -> str:
    """Returns the ISO code, with any leading zero that a spreadsheet dropped from a numeric one."""
    return currency.zfill(3) if currency.isdigit() else SIGN_CODES.get(currency, currency.upper())


def iso_decimals(currency: str) -> int:
    return UNUSUAL_DECIMALS.get(code_of(currency), USUAL_DECIMALS)
