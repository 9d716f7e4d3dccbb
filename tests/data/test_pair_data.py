"""Every form of pair data means the same, and bad input is refused by name."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import osa
from osa.data.ids import Ids
from osa.data.reading import read_pairs

A = np.array([[9.0, 7, 1], [8, 2, 3], [6, 5, 4]])
USERS, ITEMS = ["a", "b", "c"], ["x", "y", "z"]
FRAME = pd.DataFrame(A, USERS, ITEMS)
TABLE = FRAME.stack().rename_axis(["user", "item"]).reset_index(name="value")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "nested list": A.tolist(),
    "uint8": A.astype(np.uint8),
    "float32": A.astype(np.float32),
    "fortran order": np.asfortranarray(A),
    "every second column": np.repeat(A, 2, axis=1)[:, ::2],
    "negative strides": A[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only(A),
    "csr": sparse.csr_array(A),
    "lil matrix": sparse.lil_matrix(A),
    "factors": osa.Factors(read_only(np.asfortranarray(A)), np.eye(3, dtype=int)),
    "factors by id": osa.Factors(FRAME, pd.DataFrame(np.eye(3), ITEMS, ITEMS)[["z", "x", "y"]]),
    "matrix": osa.Matrix(FRAME),
    "nullable matrix": osa.Matrix(FRAME.convert_dtypes()),
    "table": TABLE.sample(frac=1, random_state=0),
    "quantity among other columns": TABLE.rename(columns={"value": "quantity"}).assign(note="n"),
    "categorical": TABLE.astype({"user": pd.CategoricalDtype(["c", "unused", "a", "b"])}),
    "pairs": osa.Pairs(*(TABLE[column].tolist() for column in TABLE)),
    "log utility": osa.LogUtility(A),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_allocation(form):
    expected, found = (osa.solve(osa.PER(a, 1, 2)).allocation for a in (A, FORMS[form]))
    assert_allclose(found.quantity, expected.quantity, rtol=1e-6)
    assert pd.factorize(found.user)[0].tolist() == expected.user.tolist()


@pytest.mark.parametrize(
    ("utility", "message"),
    [
        (osa.Matrix(FRAME.mask(FRAME == 3)), "utility is NaN for user 'b' and item 'z'"),
        (osa.Matrix(FRAME.convert_dtypes().mask(FRAME == 3)), "NaN for user 'b' and item 'z'"),
        (TABLE.replace(3.0, np.inf), "utility is inf for user 'b' and item 'z'"),
        (np.where(A == 7, -np.inf, A), "-inf for user 0 and item 1.*to bar a pair"),
        (np.ma.masked_equal(A, 7), "NaN for user 0 and item 1"),
        ([[1, None]], "NaN for user 0 and item 1"),
        (osa.Factors(np.where(A == 3, np.nan, A), A), r"NaN in row 1 \(user 1\)"),
        (osa.Factors(A, A[:, :2]), "differ in rank: users have 3 columns and items 2"),
        (osa.Factors(A * 1e200, A * 1e200), "overflows"),
        (pd.concat([TABLE, TABLE[1:2]]), "user 'a' and item 'y' is repeated"),
        (sparse.coo_array(([1, 2], ([0, 0], [1, 1]))), "user 0 and item 1 is repeated"),
        (osa.Matrix(FRAME.set_axis(["a", "b", "a"])), "user 'a' is repeated"),
        (TABLE.replace("b", None), "no user id in row 3"),
        (TABLE.replace("y", None).astype({"item": "category"}), "no item id in row 1"),
        (sparse.coo_array(([1], ([2**31], [0]))), "past the limit of 2,147,483,647"),
        ([[1, 2], [3]], "row 1 has length 1, expected 2"),
        ([1, 2, 3], r"shape \(3,\)"),
        ([["1", "2"]], "must hold numbers"),
        (A + 1j, "must hold numbers"),
        (osa.Pairs([1, 2], [1], [1, 2]), "2 users, 1 items"),
        (osa.Pairs({"a", "b"}, [1, 2], [1, 2]), "a set does not keep"),
        (FRAME, r"osa\.Pairs.*osa\.Matrix"),
        (TABLE.assign(other=1), r"osa\.Pairs.*osa\.Matrix"),
        (osa.LogUtility(A, lot=[1, 0, 1]), "lot is 0 for item 1"),
    ],
)
def test_bad_pair_data_is_refused_by_name(utility, message):
    with pytest.raises(osa.InputError, match=message):
        osa.PER(utility, 1, 1)


@pytest.mark.parametrize(
    ("utility", "arguments", "message"),
    [
        (A, {"supply": [1, 1]}, "supply has length 2 along items, expected 3"),
        (A, {"supply": [1, np.nan, 1]}, "supply is NaN for item 1"),
        (A, {"supply": -1}, "supply is -1; it must be 0 or more"),
        (A, {"supply": A}, r"supply has shape \(3, 3\)"),
        (A, {"price": np.inf}, "price is inf"),
        (A, {"weights": [1, 0, 1]}, "weights is 0 for user 1"),
        (A, {"pair_capacity": -A}, "pair_capacity is -9 for user 0 and item 0"),
        (A, {"pair_capacity": A[:2]}, "length 2 along users, expected 3"),
        (A, {"exclude": pd.DataFrame({"user": ["0"], "item": [1]})}, "exclude names user '0'"),
        (A, {"exclude": [(0, 1)]}, "pairs or the rows of a matrix"),
        (TABLE, {"supply": [1, 1, 1]}, "not positions"),
        (TABLE, {"exclude": A > 5}, "not positions"),
        (TABLE, {"exclude": FRAME > 5}, r"osa\.Matrix"),
        (TABLE, {"supply": {"x": 1, "z": 1}}, "supply has no entry for item 'y'"),
        (TABLE, {"supply": pd.Series(1, [*"xyzx"])}, "item 'x' is repeated in supply"),
        (TABLE, {"floor": dict.fromkeys("abcd", 0.1)}, "floor names user 'd'"),
        (osa.Pairs([7, 2], [0, 0], [3, 3]), {"weights": [1, 2]}, "not positions"),
    ],
)
def test_bad_limits_are_refused_by_name(utility, arguments, message):
    with pytest.raises(osa.InputError, match=message):
        osa.PER(utility, **{"price": 1, "supply": 1} | arguments)


def test_a_solution_in_place_of_its_allocation_is_refused_with_the_remedy():
    with pytest.raises(osa.InputError, match=r"baseline is a Solution; give its \.allocation"):
        osa.PIP(A, 1, 1, baseline=osa.solve(osa.PER(A, 1, 1)))


def test_vectors_are_matched_by_id_and_not_by_position():
    pairs = osa.Pairs([7, 7, 2, 2], [1, 0, 1, 0], [30, 50, 10, 40])
    for supply in {1: 2, 0: 1, 5: 9}, pd.Series([2, 1], [1, 0]), [1, 2]:
        solution = osa.solve(osa.PER(pairs, 1, supply))
        assert solution.items.allocated.to_dict() == pytest.approx({0: 1, 1: 2})
    with pytest.raises(osa.InputError, match="user 0, which the problem lacks"):
        solution.recommend(1, users=[0])


def test_an_array_covers_ids_with_gaps():
    solution = osa.solve(osa.PER(osa.Pairs([0, 0], [0, 3], [99, 99]), 1, [1, 2, 3, 4, 5]))
    assert solution.items.supply.to_dict() == {0: 1, 3: 4}


@pytest.mark.parametrize(
    "ids",
    [
        [2**53 + 1, 2**53 + 2],
        [2**63 + 1, 2**63 + 2],
        [-(2**70), 2**70],
        [0.5, 2**53 + 1],
        ["007", "7"],
        [7, "7"],
        [("a", 1), ("a", 2)],
        [pd.Timestamp("2020-01-01"), pd.Timestamp("2021-01-01")],
    ],
)
def test_ids_come_back_as_given_even_from_a_file(ids, tmp_path):
    supply = dict(zip(ids[::-1], [2, 1], strict=True))
    solution = osa.solve(osa.PER(osa.Pairs(ids, ids, [9, 9]), 1, supply))
    solution.save(tmp_path / "saved")
    for found in solution, osa.load(tmp_path / "saved"):
        assert found.allocation.to_dict("list") == {"user": ids, "item": ids, "quantity": [1, 2]}
        assert list(map(type, found.allocation.user.tolist())) == list(map(type, ids))
        assert found.recommend(1, users=[ids[1]]).item.tolist() == [ids[1]]
        assert found.explain(ids[0], ids[0]).quantity == 1


def test_a_large_table_of_every_pair_gives_the_answer_of_its_matrix():
    rng = np.random.default_rng(0)
    matrix = rng.random((150, 120))
    user, item = np.divmod(rng.permutation(matrix.size), 120)
    table = osa.Pairs(user, item, matrix[user, item])
    for pose in (lambda a: osa.PER(a, 0.5, 1)), (lambda a: osa.Assignment(a, 1, 1)):
        found, expected = (osa.solve(pose(a)).allocation for a in (table, matrix))
        assert found.to_dict("list") == expected.to_dict("list")


def test_positions_do_not_overflow_int32():
    corners = np.array([0, 49_999], np.int32)
    utility = sparse.coo_array((np.array([2, 3], np.int32), (corners, corners)))
    solution = osa.solve(osa.PER(utility, 1, 5))
    assert solution.allocation.to_numpy().tolist() == [[0, 0, 1], [49_999, 49_999, 2]]


@pytest.mark.parametrize(
    "form", [np.array, pd.Series, pd.Categorical, lambda ids: np.repeat(ids, 2)[::2]]
)
@pytest.mark.parametrize(
    "ids",
    [
        ["b", "", "ab", "b", "\u00e9", "a"],
        ["\u0161", "a", "\u0261"],
        ["\U00010061", "a"],
        [3, 0, 3, 1],
        [2, 0, 1],
        [5, -1, 2**62, 5],
        [2**63 + 1, 2**63],
    ],
)
def test_the_ids_of_a_column_are_sorted(form, ids):
    found, positions = Ids.from_column("user", form(ids), "pairs")
    assert found.index.tolist() == sorted(set(ids))
    assert found.index[positions].tolist() == ids


@pytest.mark.parametrize(
    ("ids", "dtype"), [([3, 1], "Int64"), (["b", "a"], "string"), ([True, False], "boolean")]
)
def test_the_type_of_a_categorical_s_ids_does_not_depend_on_how_it_holds_them(ids, dtype):
    found, _ = Ids.from_column("user", pd.Categorical(pd.array(ids, dtype)), "pairs")
    assert found.index.dtype == pd.Index(ids).dtype


@pytest.mark.skipif(pd.Index(["a"]).dtype == object, reason="this pandas holds any text")
def test_ids_that_are_not_valid_text_are_refused():
    with pytest.raises(osa.InputError, match="users of pairs cannot serve as ids"):
        Ids.from_column("user", np.array(["\ud800", "a"]), "pairs")


@pytest.mark.parametrize("backend", ["gradient", "cvxpy"])
@pytest.mark.parametrize(
    "utility",
    [
        [],
        np.zeros((0, 3)),
        np.zeros((3, 0)),
        sparse.csr_array((2, 2)),
        TABLE[:0],
        osa.Pairs(np.array([], str), np.array([], int), []),
    ],
)
def test_an_empty_market_has_an_empty_allocation(utility, backend):
    solution = osa.solve(osa.PER(utility, 1, 1), backend)
    assert (solution.status, solution.objective, solution.gap) == ("optimal", 0, 0)
    assert list(solution.allocation) == ["user", "item", "quantity"]
    assert solution.allocation.empty
    assert solution.recommend(3, fill=True).empty
    assert not solution.users.quantity.any()
    assert not solution.items.worth.any()


def test_inputs_are_neither_changed_nor_kept():
    unsorted = sparse.csr_array(([7.0, 9, 8], [1, 0, 0], [0, 2, 3]), shape=(2, 2))
    for utility in unsorted, np.asfortranarray([[9.0, 7], [8, 0]]):
        before, supply = copy.deepcopy(utility), np.array([1.0, 2.0])
        problem = osa.PER(utility, 1, supply)
        first = osa.solve(problem)
        assert (utility != before).sum() == 0
        assert unsorted.indices.tolist() == [1, 0, 0]
        utility *= 5
        supply *= 5
        assert osa.solve(problem).objective == first.objective


def test_a_stored_zero_is_a_pair():
    values = read_pairs(sparse.coo_array(([0.0], ([1], [0])), shape=(2, 2)), "value").values
    assert values.find(np.array([1, 0]), np.array([0, 0]))[1].tolist() == [True, False]


@pytest.mark.parametrize(
    "exclude",
    [
        pd.DataFrame({"user": ["a", "a", "gone"], "item": ["x", "x", "y"], "why": "bought"}),
        osa.Matrix(FRAME == 9),
        osa.Pairs(["a", "b"], ["x", "x"], [True, False]),
    ],
)
def test_an_exclusion_overrides_a_pair_capacity(exclude):
    capacity = osa.Pairs(["a", "b"], ["x", "x"], [5, 0.5])
    solution = osa.solve(osa.PER(TABLE, 1, np.inf, pair_capacity=capacity, exclude=exclude))
    taken = solution.allocation.query("item == 'x'").set_index("user").quantity
    assert taken.to_dict() == {"b": 0.5, "c": 5}


def test_a_float_that_has_lost_digits_cannot_bar_a_neighbouring_id():
    utility = osa.Pairs([2**53, 2**53 + 1], [0, 0], [5, 6])
    with pytest.raises(osa.InputError, match="is a float"):
        osa.PER(utility, 1, 9, exclude=pd.DataFrame({"user": [2.0**53], "item": [0]}))
