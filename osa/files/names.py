"""What people call their columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from unicodedata import normalize

_NAMES_SEARCHED = 100
_ID_ENDINGS = ("id", "code", "number", "no", "nr", "nummer", "key")


@lru_cache(1 << 12)
def plain(name: str) -> str:
    """A name without case, accents, punctuation or a unit: `Unit Price (£)` is `unitprice`."""
    name = re.sub(r"(?<=.)[(\[].*[)\]]\s*$", "", name)
    return "".join(filter(str.isalnum, normalize("NFKD", name).casefold()))


@dataclass(frozen=True)
class Role:
    """A column that a command looks for, and the flag that names it outright.

    `tiers` are patterns for plain names, the surest first: `customer_id` wins over `customer`.
    """

    word: str
    tiers: tuple[str, ...]
    flag: str | None = None

    def candidates(self, names: Sequence[str]) -> list[int]:
        """The columns that fit the best tier that any fits."""
        for tier in self.tiers:
            if found := [at for at, name in enumerate(names) if re.fullmatch(tier, plain(name))]:
                return found
        return []

    def without_flag(self) -> "Role":
        """For a further file: the flags name the columns of a command's main file."""
        return replace(self, flag=None)


def recognised(names: Sequence[str], roles: Iterable[Role]) -> int:
    """How many of `roles` a row has names for."""
    return sum(bool(role.candidates(names[:_NAMES_SEARCHED])) for role in roles)


def is_remark(name: str) -> bool:
    return bool(re.fullmatch("(?:remark|note|comment)s?", plain(name)))


def is_id_name(name: str) -> bool:
    last_word = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)[-1:]
    ends_so = any(word.lower() in _ID_ENDINGS for word in last_word)
    return ends_so or recognised([name], (USER, ITEM, AGENT, TASK)) > 0


def _ids(*groups: str) -> tuple[str, ...]:
    ending = "|".join(_ID_ENDINGS)
    forms = (f"(?:{{0}})(?:{ending})|id(?:{{0}})", "{0}", "(?:{0})(?:email|name|title)")
    return tuple(form.format(group) for group in groups for form in forms)


_BUYERS = "user|customer|cust|client|buyer|shopper|household|kunden?|cliente"
_GOODS = "item|product|prod|article|artikel|produit|producto|produto"
_SKU = "(?:lineitem|product|item|variant)?sku|stockcode|asin"

USER = Role("user", (*_ids(_BUYERS, "member|account"), "email"), "--user")
ITEM = Role("item", (_SKU, *_ids(_GOODS), "lineitemname|ean|upc|isbn|barcode"), "--item")
NAME = Role(
    "name", (f"(?:{_GOODS}|lineitem)(?:name|title|description)", f"description|{_GOODS}", "name")
)
QUANTITY = Role(
    "quantity",
    (
        "quantity|qty|menge|anzahl|quantite|cantidad|quantidade|quantita|aantal",
        "units|unitssold|count|pieces|pcs|.*(?:quantity|qty|quantidade).*",
    ),
    "--quantity",
)
PRICE = Role(
    "price",
    ("(?!.*total).*(?:price|preis|prix|precio|preco|prezzo|prijs|valorunitario).*",),
    "--price",
)
TOTAL = Role(
    "total",
    (
        "(?:line|row)(?:total|amount|value)|total(?:price|amount|value|sales)?|subtotal"
        "|sales(?:value|amount)?|revenue|spend|umsatz",
        "amount|value|betrag|montant|importe",
    ),
    "--total",
)
STATUS = Role("status", ("(?:order|line|item|payment|financial|transaction)?(?:status|type)",))
STOCK = Role(
    "stock",
    (
        "(?:in)?stock(?:level|quantity|qty)?|supply|inventory|available|(?:qty|quantity)?onhand",
        *QUANTITY.tiers,
    ),
)
RANK = Role("rank", ("rank|position|place",))

AGENT = Role(
    "user",
    _ids(_BUYERS, "worker|employee|reviewer|student|agent|driver|person|bidder|lender|freelancer"),
    "--user",
)
TASK = Role(
    "item",
    (_SKU, *_ids(_GOODS, "task|job|paper|project|course|shift|slot|auction|listing|loan|movie")),
    "--item",
)
VALUE = Role(
    "value",
    (
        "value|score|cost|utility|affinity|profit|rating|weight|bid",
        "points|preference|benefit|similarity|distance",
    ),
    "--value",
)
CAPACITY = Role("capacity", (".*capacity|max(?:imum)?|budget", "limit|load|supply|stock"))
MINIMUM = Role("minimum", (".*minimum|min", "demand|need(?:ed)?"))

LENDER = Role("lender", _ids("lender|investor|bidder", "user|member"), "--user")
LISTING = Role("listing", (*_ids("listing|loan", "borrower|item"), "id"), "--item")
BID = Role("amount", ("(?:bid)?amount|bid|value|quantity",), "--value")
SIZE = Role("size", ("(?:loan|listing)?size", ".*amount.*|principal"))
MAX_RATE = Role("max_rate", ("(?:borrower)?max(?:imum)?(?:interest)?rate",))
RATE = Role("rate", ("(?:clearing|interest|borrower)?rate",))

FREELANCER = Role("freelancer", _ids("freelancer|worker|contractor", "user"), "--user")
JOB = Role("job", (*_ids("job|task|project", "item"), "id"), "--item")
RATING = Role("rating", ("(?:freelancer|predicted)?rating|score|value",), "--value")
EMPLOYER_RATING = Role("employer_rating", ("(?:employer|client)rating", "rating"))
SALARY = Role("salary", ("(?:hourly)?(?:salary|wage|pay)", "(?:hourly)?rate"))
