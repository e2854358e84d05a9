"""Writing a COCO folder."""

import json

import cv2


def write_coco(folder, pictures):
    """From each picture's name, pixels and annotations."""
    (folder / "images").mkdir(parents=True)
    coco = {"images": [], "annotations": []}
    for index, (name, image, faces) in enumerate(pictures):
        cv2.imwrite(str(folder / "images" / f"{name}.jpg"), image)
        coco["images"].append({"id": index, "file_name": f"images/{name}.jpg"})
        coco["annotations"] += [face | {"image_id": index} for face in faces]
    (folder / "annotations.json").write_text(json.dumps(coco))
    faces = sum(not face["iscrowd"] for face in coco["annotations"])
    print(f"{folder}: {len(coco['images'])} pictures, {faces} faces")
