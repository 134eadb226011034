#!/bin/bash
# The paper's design at full size on the activities, with and without pre-training and implicit features.
#   bash benchmarks/classification_paper.sh DATA [OUTPUT]
# It wants a GPU. Repeating the command skips finished runs and resumes the others. Each model's card has its figures.
set -e
data=$1 out=${2:-out/paper}
train() {
    [ -f "$out/$1/config.json" ] || instructts train "${@:2}" --output_dir "$out/$1"
}
har=(--dataset_name "$data/har" --group_column subject)
codes=(quantizer --config recipes/configs/quantizer_har.yaml)
tuning=(classifier --config recipes/configs/sft_har.yaml "${har[@]}")

train codes128 "${codes[@]}" "${har[@]}"
train codes32 "${codes[@]}" "${har[@]}" --patch_size 4
train har128 "${tuning[@]}" --quantizer "$out/codes128"
train har32 "${tuning[@]}" --quantizer "$out/codes32"
for feature in statistics describe; do
    train "har32_$feature" "${tuning[@]}" --quantizer "$out/codes32" --features "$feature"
done

train epilepsy "${codes[@]}" --dataset_name "$data/epilepsy" --patch_size 6 --max_steps 500
train fetal "${codes[@]}" --dataset_name "$data/fetal_heart_rate" --patch_size 10 --max_steps 500
train pretrained pretrain --config recipes/configs/sft_har.yaml --max_steps 900 \
    --dataset_name "$data/har" "$data/epilepsy" "$data/fetal_heart_rate" --domain har epilepsy fetal \
    --domain_settings "{\"har\": {\"quantizer\": \"$out/codes32\", \"group_column\": \"subject\"},
        \"epilepsy\": {\"quantizer\": \"$out/epilepsy\"}, \"fetal\": {\"quantizer\": \"$out/fetal\"}}"
train har32_pretrained "${tuning[@]}" --model_name_or_path "$out/pretrained" --domain har
