# shellcheck shell=sh disable=SC2154 # the variables are those of install.sh
# For `stacklock sync`, this takes the place of the end of install.sh.

# Removes the packages that the arguments name, and installs the listed ones over what is there.
update_environment() {
    if [ "$installer" = pip ] && ! "$env_dir/bin/python" -I -m pip --version >/dev/null 2>&1; then
        "$env_dir/bin/python" -I -m ensurepip >/dev/null || fail "$env_dir has no pip; install uv, or remove that folder"
    fi
    if [ $# -gt 0 ] && [ "$installer" = uv ]; then
        "$uv" pip uninstall --quiet --python "$env_dir/bin/python" "$@"
    elif [ $# -gt 0 ]; then
        "$env_dir/bin/python" -I -m pip uninstall --quiet --disable-pip-version-check --yes "$@"
    fi
    install_packages
    test_imports
}

