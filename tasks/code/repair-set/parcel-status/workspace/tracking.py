from carrier import lookup

LABELS = {"AC": "Accepted", "IT": "In transit", "DL": "Delivered"}


def status_line(request, parcel):
    code = lookup(request, parcel.strip().upper())
    if code is None:
        return "Status unavailable"
    return LABELS.get(code, f"Carrier status {code}")
