#!/usr/bin/env bash
# Runs every formatter's and linter's check, and fails if any did. Arguments go to configure.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages git clang-format clang-tidy shellcheck check
install_python scripts/requirements.txt
build "$@"

sources() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

check_c_format() {
    sources '*.[ch]' | xargs -0 clang-format --dry-run --Werror
}

# Only code for the host, with the flags that make gives it.
check_c() {
    local flags root
    root=$(realpath --relative-to="$build_dir" .)
    # shellcheck disable=SC2016 # These are make's variables.
    read -ra flags < <(make -s -C "$build_dir" flags \
        --eval 'flags: ; @echo $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(AM_CFLAGS)' \
        --eval 'flags: AM_CFLAGS += $(CAIRO_CFLAGS) $(SDL2_CFLAGS)')
    sources '*.c' ':!kernels' ':!tests/e2e' ':!scripts' ':!examples/*/kernel.c' | (
        cd "$build_dir"
        xargs -0 -P"$jobs" -I{} clang-tidy --quiet "$root/{}" -- "${flags[@]}" -fno-caret-diagnostics
    )
}

check_includes() {
    sources '*.[ch]' '*.def' | xargs -0 "$venv/bin/python" scripts/check_includes.py
}

check_shell() {
    sources '*.sh' .ci/run cli/bash/gpnpu | xargs -0 shellcheck --external-sources
}

check_python() {
    "$venv/bin/ruff" format --quiet --diff && "$venv/bin/ruff" check --quiet && "$venv/bin/mypy"
}

failed=()
check_c_format || failed+=(clang-format)
check_includes || failed+=(includes)
check_shell || failed+=(shellcheck)
check_python || failed+=(python)
check_c || failed+=(clang-tidy)
if ((${#failed[@]})); then
    echo "These checks failed: ${failed[*]}" >&2
    exit 1
fi
