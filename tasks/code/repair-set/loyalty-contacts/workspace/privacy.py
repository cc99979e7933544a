def mask(phone):
    digits = "".join(character for character in phone if character.isdigit())
    return "*" * (len(digits) - 2) + digits[-2:]


def scrub(members):
    return [{"name": member["name"], "phone": mask(member["phone"])} for member in members]
