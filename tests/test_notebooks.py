from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def plots(cells):
    return sum("image/png" in output.get("data", {}) for output in outputs(cells))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_plots_and_no_warning(path):
    cells = nbformat.read(path, as_version=4).cells
    assert all(cell.execution_count for cell in cells if cell.cell_type == "code")
    assert plots(cells)
    assert not [output for output in outputs(cells) if output.get("name") == "stderr"]


def test_the_notebooks_run_and_draw_their_plots(tmp_path):
    # One kernel, wiped between notebooks, saves importing everything five times.
    book = nbformat.v4.new_notebook()
    for path in NOTEBOOKS:
        book.cells += nbformat.read(path, as_version=4).cells
        book.cells.append(nbformat.v4.new_code_cell("%reset -f"))
    for number, cell in enumerate(book.cells):
        cell.id = str(number)
    stored = plots(book.cells)
    NotebookClient(book, kernel_name="python3").execute(cwd=tmp_path)
    assert plots(book.cells) == stored > 0
