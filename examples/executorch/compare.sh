#!/usr/bin/env bash
# compare.sh PROGRAMS MODEL.pte: runs a model through the stock loader and through mapmoor's, and fails
# if the outputs differ. PROGRAMS is the folder in which run_model.cpp was built. Weights are taken
# from MODEL.ptd if there is one, and otherwise from a lone .ptd file beside the model.
set -euo pipefail
shopt -s nullglob
programs=$1 model=$2

fail() { echo "$*" >&2 && exit 1; }

[[ -f $model ]] || fail "there is no model file $(printf %q "$model")"
weights=("${model%.*}.ptd")
[[ -f ${weights[0]} ]] || weights=("$(dirname -- "$model")"/*.ptd)
((${#weights[@]} == 1)) || weights=()

stock=$("$programs/run_model_stock" 0 "$model" "${weights[@]}") ||
  fail "ExecuTorch cannot run this model, even with its stock loader"
mapmoor=$(MAPMOOR_LOG=1 "$programs/run_model_mapmoor" 0 "$model" "${weights[@]}")
paste -d '\n' <(echo "stock    ${stock//$'\n'/$'\n'stock    }") \
  <(echo "mapmoor  ${mapmoor//$'\n'/$'\n'mapmoor  }")
[[ $stock == "$mapmoor" ]] || fail "The outputs differ."
echo "The outputs are identical."
