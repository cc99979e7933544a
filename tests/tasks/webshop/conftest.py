import json

import pytest


def listing(asin, name, pricing, options=""):
    return {
        "asin": asin,
        "name": name,
        "full_description": f"A fine {name}.",
        "small_description": ["Dishwasher safe", "Made to last"],
        "pricing": pricing,
        "customization_options": options and {key: [{"value": v} for v in options[key]] for key in options},
        "category": "garden",
        "query": name.split()[-1],
        "product_category": f"Home \u203a {name.split()[-1]}",
    }


@pytest.fixture(scope="session")
def write_shop():
    """Writes a catalogue of 14 products, under the names of the small set and of the full one."""
    products = [
        listing(
            "MUG", "Stoneware [2 pack] mug", "$9.50$12.00", {"Color": ["Red", "Blue"], "Size": ["S/M", "XL"]}
        ),
        listing("LAMP", "Brass lamp", ""),
        *(listing(f"CUP{n:02}", "Paper cup", "$1,200.00") for n in range(12)),
        listing("MUG", "Repeated mug", "$1"),
        {"asin": "nan"},
        {"asin": "LONGER-THAN-TEN"},
    ]
    attributes = {
        "MUG": {
            "attributes": ["lead free"],
            "instruction": "Find me mugs",
            "instruction_attributes": ["lead free"],
        },
        "CUP11": {"instruction": "Find me cups", "instruction_attributes": ["dishwasher safe"]},
    }
    request = {"instruction_attributes": ["lead free"], "instruction_options": ["bright red"]}
    requests = [request | {"instruction": f"i need mug {n}."} for n in range(1502)]
    human = {
        "MUG": [*requests, request | {"instruction": "vague", "instruction_attributes": []}],
        "GONE": requests[:1],
    }

    def write(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for size in ("", "_1000"):
            (folder / f"items_shuffle{size}.json").write_text(json.dumps(products, indent=1))
            (folder / f"items_ins_v2{size}.json").write_text(json.dumps(attributes, indent=1))
        (folder / "items_human_ins.json").write_text(json.dumps(human))
        return folder

    return write
