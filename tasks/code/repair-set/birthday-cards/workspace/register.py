BIRTHDAYS = {
    "Alex Moor": "25/03",
    "Chris Vale": "04/07",
    "Jo Hart": "11/02",
    "Kim Reed": "08/19",
    "Pat Lowe": "05/09",
    "Robin Ash": "12/01",
    "Sam Frost": "03/10",
}
