"""# TRANSITION: use `widgets.render_editor_link`."""

from labutils.course.views import widgets

editor = widgets.render_editor_link
